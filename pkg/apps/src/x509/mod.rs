//! Private keys, signing requests, certificates and revocation lists, as Salt's `x509_v2` has them.
//!
//! OpenSSL makes keys, signs and verifies. What is signed is put together in [`asn1`], since OpenSSL's builders lack
//! half of the extensions. Each state compares its file with a draft, and has [`placement`] write a new one.

mod asn1;
mod certificate_state;
mod certificates;
mod containers;
mod extensions;
mod general_names;
mod inspection;
mod key_state;
mod keys;
mod material;
mod names;
mod pem;
mod placement;
mod policy;
mod requests;
mod revocation_state;
mod revocations;
mod signing;

use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[
        state::<certificate_state::Managed>("x509.certificate_managed"),
        state::<revocation_state::Managed>("x509.crl_managed"),
        state::<requests::Managed>("x509.csr_managed"),
        state::<pem::Managed>("x509.pem_managed"),
        state::<key_state::Managed>("x509.private_key_managed"),
    ],
    functions: &[
        certificates::CREATE_CERTIFICATE,
        containers::ENCODE_CERTIFICATE,
        inspection::EXPIRED,
        inspection::EXPIRES,
        inspection::GET_PUBLIC_KEY,
        inspection::READ_CERTIFICATE,
        inspection::READ_CERTIFICATES,
        inspection::READ_CRL,
        inspection::READ_CSR,
        inspection::VERIFY_CRL,
        inspection::VERIFY_PRIVATE_KEY,
        inspection::VERIFY_SIGNATURE,
        inspection::WILL_EXPIRE,
        keys::CREATE_PRIVATE_KEY,
        keys::ENCODE_PRIVATE_KEY,
        keys::GET_PRIVATE_KEY_SIZE,
        pem::GET_PEM_ENTRIES,
        pem::GET_PEM_ENTRY,
        pem::WRITE_PEM,
        policy::GET_SIGNING_POLICY,
        policy::SIGN_REMOTE_CERTIFICATE,
        requests::CREATE_CSR,
        requests::ENCODE_CSR,
        revocations::CREATE_CRL,
        revocations::ENCODE_CRL,
    ],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};
