//! Apache's modules, sites and configuration.

mod switches;

use zester_host::process::which;
use zester_state::prelude::*;

use switches::{Disabled, Enabled};

pub const FAMILY: Family = Family {
    states: &[
        state::<Disabled<{ switches::CONF }>>("apache_conf.disabled"),
        state::<Enabled<{ switches::CONF }>>("apache_conf.enabled"),
        state::<Disabled<{ switches::MODULE }>>("apache_module.disabled"),
        state::<Enabled<{ switches::MODULE }>>("apache_module.enabled"),
        state::<Disabled<{ switches::SITE }>>("apache_site.disabled"),
        state::<Enabled<{ switches::SITE }>>("apache_site.enabled"),
    ],
    functions: switches::FUNCTIONS,
    needs: &[Need { module: "apache", is_met: |_| which("a2enmod").is_some() }],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};
