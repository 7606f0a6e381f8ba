//! PAM, loaded when it is first needed, so that the programs start on a host without it.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::null_mut;

use crate::Error;

const SUCCESS: c_int = 0;
const BUF_ERR: c_int = 5;
const PROMPT_ECHO_OFF: c_int = 1;
const DISALLOW_NULL_AUTHTOK: c_int = 1;

#[repr(C)]
struct Message {
    style: c_int,
    text: *const c_char,
}

#[repr(C)]
struct Response {
    text: *mut c_char,
    code: c_int,
}

#[repr(C)]
struct Conversation {
    answer: unsafe extern "C" fn(c_int, *const *const Message, *mut *mut Response, *mut c_void) -> c_int,
    password: *mut c_void,
}

type Start = unsafe extern "C" fn(*const c_char, *const c_char, *const Conversation, *mut *mut c_void) -> c_int;
/// `pam_authenticate`, `pam_acct_mgmt` and `pam_end`.
type Step = unsafe extern "C" fn(*mut c_void, c_int) -> c_int;

/// Gives the password to each prompt that hides what is typed. PAM frees the responses.
unsafe extern "C" fn answer(
    count: c_int,
    asked: *const *const Message,
    out: *mut *mut Response,
    password: *mut c_void,
) -> c_int {
    let count = usize::try_from(count).unwrap_or(0);
    // SAFETY: PAM passes `count` messages and a place for as many responses, and `password` is our own C string.
    unsafe {
        let responses = libc::calloc(count, size_of::<Response>()).cast::<Response>();
        if responses.is_null() {
            return BUF_ERR;
        }
        for at in (0..count).filter(|at| (**asked.add(*at)).style == PROMPT_ECHO_OFF) {
            (*responses.add(at)).text = libc::strdup(password.cast());
        }
        *out = responses;
    }
    SUCCESS
}

fn symbol(name: &CStr) -> Result<*mut c_void, Error> {
    // SAFETY: the name is a C string, and the library is never unloaded. Its modules look for its symbols globally.
    let library = unsafe { libc::dlopen(c"libpam.so.0".as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL) };
    // SAFETY: the handle is one that dlopen returned.
    let symbol = if library.is_null() { library } else { unsafe { libc::dlsym(library, name.as_ptr()) } };
    if symbol.is_null() { Err(Error::Pam("libpam.so.0 is not installed".into())) } else { Ok(symbol) }
}

/// Whether the password is right, and the account may be used.
pub fn accepts(service: &str, user: &str, password: &str) -> Result<bool, Error> {
    let [Ok(service), Ok(user), Ok(password)] = [service, user, password].map(CString::new) else { return Ok(false) };
    let steps = [symbol(c"pam_authenticate")?, symbol(c"pam_acct_mgmt")?, symbol(c"pam_end")?];
    // SAFETY: these are the functions' signatures, and none is null.
    let (start, [authenticate, check_account, end]) = unsafe {
        (
            std::mem::transmute::<*mut c_void, Start>(symbol(c"pam_start")?),
            std::mem::transmute::<[*mut c_void; 3], [Step; 3]>(steps),
        )
    };
    let (conversation, mut handle) =
        (Conversation { answer, password: password.as_ptr().cast_mut().cast() }, null_mut());
    // SAFETY: the strings and the conversation outlive the handle, which is used only between its start and its end.
    unsafe {
        if start(service.as_ptr(), user.as_ptr(), &conversation, &mut handle) != SUCCESS {
            return Err(Error::Pam(format!("the service {} does not start", service.to_string_lossy())));
        }
        let status = match authenticate(handle, DISALLOW_NULL_AUTHTOK) {
            SUCCESS => check_account(handle, DISALLOW_NULL_AUTHTOK),
            refusal => refusal,
        };
        end(handle, status);
        Ok(status == SUCCESS)
    }
}
