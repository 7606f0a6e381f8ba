//! SELinux: its mode, and the local changes to its policy.

mod booleans;
mod contexts;
pub(crate) mod labels;
mod mode;
mod modules;
mod ports;
mod store;

use zester_host::process::which;
use zester_host::undo::{Changed, kind};
use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[
        state::<booleans::Boolean>("selinux.boolean"),
        state::<contexts::Absent>("selinux.fcontext_policy_absent"),
        state::<labels::Applied>("selinux.fcontext_policy_applied"),
        state::<contexts::Present>("selinux.fcontext_policy_present"),
        state::<mode::Mode>("selinux.mode"),
        state::<modules::Module>("selinux.module"),
        state::<modules::Install>("selinux.module_install"),
        state::<modules::Remove>("selinux.module_remove"),
        state::<ports::Absent>("selinux.port_policy_absent"),
        state::<ports::Present>("selinux.port_policy_present"),
    ],
    functions: &[
        booleans::GETSEBOOL,
        booleans::LIST_SEBOOL,
        booleans::SETSEBOOL,
        booleans::SETSEBOOLS,
        contexts::FCONTEXT_ADD_POLICY,
        contexts::FCONTEXT_DELETE_POLICY,
        contexts::FCONTEXT_GET_POLICY,
        contexts::FILETYPE_ID_TO_STRING,
        labels::FCONTEXT_APPLY_POLICY,
        labels::FCONTEXT_POLICY_IS_APPLIED,
        labels::GET_SELINUX_CONTEXT,
        labels::RESTORECON,
        labels::SET_SELINUX_CONTEXT,
        mode::GETCONFIG,
        mode::GETENFORCE,
        mode::SELINUX_FS_PATH,
        mode::SETENFORCE,
        modules::GETSEMOD,
        modules::INSTALL_SEMOD,
        modules::LIST_SEMOD,
        modules::REMOVE_SEMOD,
        modules::SETSEMOD,
        ports::PORT_ADD_POLICY,
        ports::PORT_DELETE_POLICY,
        ports::PORT_GET_POLICY,
        ports::PORT_MODIFY_POLICY,
    ],
    undo: &[kind::<Changed<booleans::Running>>()],
    needs: &[Need { module: "selinux", is_met: |_| which("semanage").is_some() }],
    ..Family::EMPTY
};
