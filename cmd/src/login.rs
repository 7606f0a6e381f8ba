//! Reaching the master as another user: `external_auth` on the command line.

use std::io::{self, Write};
use std::path::PathBuf;

use zester_config::MasterSettings;
use zester_wire::crypto;
use zester_wire::operator::{Credentials, Operator, OperatorError, Password, is_masters_own};

use crate::common::Failure;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Login")]
pub struct LoginFlags {
    /// Log in through this backend of external_auth, such as pam
    #[arg(short = 'a', long = "auth", aliases = ["eauth", "external-auth"], value_name = "BACKEND")]
    eauth: Option<String>,
    /// Keep a token, so that later commands need no login
    #[arg(short = 'T', long, requires = "eauth")]
    make_token: bool,
    /// Whom to log in as; it is asked for if left out
    #[arg(long, value_name = "NAME", requires = "eauth")]
    username: Option<String>,
    /// It is asked for if left out, which keeps it from other users' sight
    #[arg(long, requires = "eauth")]
    password: Option<String>,
}

fn token_file() -> Option<PathBuf> {
    std::env::home_dir().map(|home| home.join(".zester_token"))
}

fn ask_name() -> io::Result<String> {
    write!(io::stderr(), "username: ")?;
    Ok(io::stdin().lines().next().transpose()?.unwrap_or_default())
}

impl LoginFlags {
    /// Whether the master takes this command for its own user's, whom no rule limits.
    pub fn is_unlimited(&self, settings: &MasterSettings) -> bool {
        self.eauth.is_none() && is_masters_own(&settings.sock_dir)
    }

    pub fn connect(&self, settings: &MasterSettings) -> Result<Operator, Failure> {
        let mut master = Operator::connect(&settings.sock_dir)?;
        if self.is_unlimited(settings) {
            return Ok(master);
        }
        let token =
            token_file().filter(|_| self.username.is_none()).and_then(|path| std::fs::read_to_string(path).ok());
        match token.map(|token| master.sign_on(Credentials::Token(token.trim().into()))) {
            Some(Ok(_)) => return Ok(master),
            // One that has expired leaves the user's own rights.
            None | Some(Err(OperatorError::Denied(_))) => {}
            Some(Err(error)) => return Err(error.into()),
        }
        let Some(eauth) = self.eauth.clone() else { return Ok(master) };
        let username = self.username.clone().map_or_else(ask_name, Ok)?;
        let password = self.password.clone().map_or_else(|| rpassword::prompt_password("password: "), Ok);
        let password = password.map_err(|error| format!("cannot ask for the password: {error}"))?;
        let password = Password { eauth, username, password, wants_token: self.make_token, ..Password::default() };
        if let Some((token, path)) = master.sign_on(Credentials::Password(password))?.token.zip(token_file()) {
            crypto::write_atomically(&path, token.as_bytes(), 0o600)?;
        }
        Ok(master)
    }
}
