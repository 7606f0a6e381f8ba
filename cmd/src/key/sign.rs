//! `--gen-signature`: vouching for a master's key in advance, so that the signing key need not be on the master.

use std::path::PathBuf;
use std::process::ExitCode;

use zester_config::MasterSettings;
use zester_wire::crypto;

use crate::common::{Failure, complain};

#[derive(Debug, clap::Args)]
#[group(id = "signing", requires = "gen_signature")]
pub struct Flags {
    /// The private key for --gen-signature [default: master_sign.pem]
    #[arg(long = "priv", value_name = "FILE")]
    private: Option<PathBuf>,
    /// The public key for --gen-signature [default: master.pub]
    #[arg(long = "pub", value_name = "FILE")]
    public: Option<PathBuf>,
    /// Where --gen-signature writes [default: beside the master's keys]
    #[arg(long, value_name = "DIR")]
    signature_path: Option<PathBuf>,
    /// With --gen-signature, make the signing key if there is none
    #[arg(long)]
    auto_create: bool,
}

impl Flags {
    pub fn sign(&self, settings: &MasterSettings, bits: u32) -> Result<ExitCode, Failure> {
        let (folder, name) = (&settings.pki_dir, &settings.admission.signing_key_name);
        let file = settings.admission.signature_file(self.signature_path.as_ref().unwrap_or(folder));
        if file.exists() {
            return Err(format!("{} exists already; remove it to sign again", file.display()).into());
        }
        let public = self.public.clone().unwrap_or_else(|| folder.join("master.pub"));
        let missing = || format!("Public-key {} does not exist", public.display());
        let signed = crypto::read_public_key(&public)?.ok_or_else(missing)?;
        let signer = match &self.private {
            Some(private) => crypto::read_private_key(private)?,
            None if self.auto_create || folder.join(format!("{name}.pem")).exists() => {
                crypto::load_or_create_keys(folder, name, bits)?
            }
            None => return Err(format!("{} has no {name}.pem: give --priv or --auto-create", folder.display()).into()),
        };
        let signature = signer.vouch_for(signed.to_pem()?.trim_end(), settings.publish_signing_algorithm.parse()?)?;
        crypto::write_atomically(&file, format!("{signature}\n").as_bytes(), 0o644)?;
        complain(&format!("Wrote the signature of {} to {}", public.display(), file.display()));
        Ok(ExitCode::SUCCESS)
    }
}
