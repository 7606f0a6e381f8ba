//! Which names may be called as a state, with no SLS file.

/// Salt has both a state and an execution function of each of these names. The name means the function, whether or
/// not we have it: `service.disabled sshd` asks a question and must not disable anything.
const EXECUTION_FUNCTIONS_IN_SALT: &str = "cmd.run cmd.script debconf.set debconf.set_file environ.setenv \
    event.fire_master event.send file.append file.blockreplace file.comment file.copy file.line file.mknod file.patch \
    file.prepend file.rename file.replace file.symlink file.touch file.uncomment git.config_set git.config_unset \
    grains.append iptables.append iptables.delete iptables.flush iptables.insert iptables.set_policy \
    service.disabled service.enabled service.masked alternatives.auto alternatives.install alternatives.remove \
    alternatives.set nftables.append nftables.delete nftables.flush nftables.insert nftables.set_policy";

/// Whether `name`, called ad hoc, means `state.single name`.
pub fn is_state_function(name: &str) -> bool {
    let registry = crate::registry();
    registry.state(name).is_some()
        && registry.function(name).is_none()
        && !EXECUTION_FUNCTIONS_IN_SALT.split_whitespace().any(|function| function == name)
}
