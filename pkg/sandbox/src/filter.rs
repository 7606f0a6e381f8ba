//! Closes the ways out that neither a namespace nor a missing capability does.

use std::io;

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

/// `clone3` hides its flags from a filter. Libraries fall back to `clone`.
const MISSING: [i64; 9] = [
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_keyctl,
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_clone3,
];

type Rules = Vec<(i64, Vec<SeccompRule>)>;
type Built<T> = Result<T, seccompiler::BackendError>;

fn argument(index: u8, comparison: SeccompCmpOp, value: i32) -> Built<SeccompCondition> {
    SeccompCondition::new(index, SeccompCmpArgLen::Dword, comparison, value.cast_unsigned().into())
}

fn program(rules: Rules, errno: i32) -> Built<BpfProgram> {
    let (refusal, arch) = (SeccompAction::Errno(errno.cast_unsigned()), std::env::consts::ARCH.try_into()?);
    SeccompFilter::new(rules.into_iter().collect(), SeccompAction::Allow, refusal, arch)?.try_into()
}

fn programs() -> Built<[BpfProgram; 3]> {
    let new_user = argument(0, SeccompCmpOp::MaskedEq(libc::CLONE_NEWUSER as u64), libc::CLONE_NEWUSER)?;
    let new_user = vec![SeccompRule::new(vec![new_user])?];
    let none_of = |index, values: &[i32]| -> Built<Vec<_>> {
        values.iter().map(|value| argument(index, SeccompCmpOp::Ne, *value)).collect()
    };
    let family = none_of(0, &[libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK])?;
    let mut netlink = none_of(2, &[libc::NETLINK_ROUTE, libc::NETLINK_SOCK_DIAG])?;
    netlink.push(argument(0, SeccompCmpOp::Eq, libc::AF_NETLINK)?);
    Ok([
        program(MISSING.map(|call| (call, Vec::new())).into(), libc::ENOSYS)?,
        // A user namespace would give capabilities back.
        program(vec![(libc::SYS_unshare, new_user.clone()), (libc::SYS_clone, new_user)], libc::EPERM)?,
        program(
            vec![(libc::SYS_socket, vec![SeccompRule::new(family)?, SeccompRule::new(netlink)?])],
            libc::EAFNOSUPPORT,
        )?,
    ])
}

pub fn install() -> io::Result<()> {
    programs().map_err(io::Error::other)?.iter().try_for_each(crate::raw::install_filter)
}
