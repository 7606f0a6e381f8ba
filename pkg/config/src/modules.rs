//! The modules that a host's owner keeps from being called.

use zester_value::Dict;

use crate::reader::{Reader, Setting};

const SETTINGS: [&str; 3] = ["disable_modules", "whitelist_modules", "whitelist_state_modules"];
/// Salt's `disable_modules` names files, and these files have modules of other names.
const FILES: &str = "aptpkg:pkg cmdmod:cmd debconfmod:debconf groupadd:group ini_manage:ini linux_service:service \
    linux_shadow:shadow linux_sysctl:sysctl localemod:locale logmod:log mod_random:random sysmod:sys \
    systemd_service:service useradd:user virtualenv_mod:virtualenv yumpkg:pkg zypperpkg:pkg";
/// States that work through a module of another name. `resource` is a recipe's.
const WORKS_THROUGH: &str = "apache_conf:apache apache_module:apache apache_site:apache alias:aliases beacon:beacons \
    host:hosts pkgrepo:pkg ssh_auth:ssh ssh_known_hosts:ssh resource.command:cmd resource.directory:file \
    resource.file:file resource.handler:service resource.link:file resource.package:pkg resource.service:service";

pub struct ModuleRules {
    disabled: Vec<String>,
    allowed: Vec<String>,
    allowed_states: Vec<String>,
}

fn paired<'a>(pairs: &'a str, name: &str) -> Option<&'a str> {
    pairs.split_whitespace().find_map(|pair| pair.strip_prefix(name)?.strip_prefix(':'))
}

fn module_of(function: &str) -> &str {
    function.split_once('.').map_or(function, |(module, _)| module)
}

fn is_left_out(allowed: &[String], function: &str) -> bool {
    !allowed.is_empty() && !allowed.iter().any(|module| module == module_of(function))
}

impl ModuleRules {
    pub(crate) fn check(reader: &mut Reader) {
        SETTINGS.into_iter().for_each(|name| _ = reader.given::<Vec<String>>(name));
    }

    /// From a minion's raw settings, or from those of a master that renders.
    pub fn of(raw: &Dict) -> Self {
        let [disabled, allowed, allowed_states] =
            SETTINGS.map(|name| raw.get(name).as_ref().and_then(Vec::<String>::parse).unwrap_or_default());
        Self {
            disabled: disabled.iter().map(|name| paired(FILES, name).unwrap_or(name).to_owned()).collect(),
            allowed,
            allowed_states,
        }
    }

    /// Why nothing may call this execution function.
    pub fn disabling(&self, function: &str) -> Option<String> {
        let module = self.disabled.iter().find(|module| *module == module_of(function))?;
        Some(format!("The setting `disable_modules` has the module {module}."))
    }

    /// Why no job, template or SLS may name this execution function. A module's own code still may.
    pub fn refusing(&self, function: &str) -> Option<String> {
        let unlisted = || format!("The setting `whitelist_modules` lacks the module {}.", module_of(function));
        self.disabling(function).or_else(|| is_left_out(&self.allowed, function).then(unlisted))
    }

    /// Why this state function may not run. As in Salt, a state cannot do without its execution module.
    pub fn refusing_state(&self, function: &str) -> Option<String> {
        let module = module_of(function);
        if is_left_out(&self.allowed_states, function) {
            return Some(format!("The setting `whitelist_state_modules` lacks the module {module}."));
        }
        if self.disabled.is_empty() || module == "test" {
            return None;
        }
        let through = paired(WORKS_THROUGH, function).or_else(|| paired(WORKS_THROUGH, module));
        let family = ["mysql", "postgres"].into_iter().find(|family| module.starts_with(&format!("{family}_")));
        self.disabling(module).or_else(|| self.disabling(through.or(family)?))
    }
}
