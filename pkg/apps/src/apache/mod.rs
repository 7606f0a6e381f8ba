//! Apache's modules, sites and configuration.

mod config;
mod switches;

use zester_host::process::which;
use zester_state::prelude::*;

use switches::{Disabled, Enabled};

pub const FAMILY: Family = Family {
    states: &[
        state::<config::File>("apache.configfile"),
        state::<Disabled<{ switches::CONF }>>("apache_conf.disabled"),
        state::<Enabled<{ switches::CONF }>>("apache_conf.enabled"),
        state::<Disabled<{ switches::MODULE }>>("apache_module.disabled"),
        state::<Enabled<{ switches::MODULE }>>("apache_module.enabled"),
        state::<Disabled<{ switches::SITE }>>("apache_site.disabled"),
        state::<Enabled<{ switches::SITE }>>("apache_site.enabled"),
    ],
    functions: &[
        config::CONFIG,
        switches::A2DISCONF,
        switches::A2DISMOD,
        switches::A2DISSITE,
        switches::A2ENCONF,
        switches::A2ENMOD,
        switches::A2ENSITE,
        switches::CHECK_CONF_ENABLED,
        switches::CHECK_MOD_ENABLED,
        switches::CHECK_SITE_ENABLED,
    ],
    needs: &[Need {
        module: "apache",
        is_met: |_| ["apache2ctl", "apachectl"].into_iter().any(|name| which(name).is_some()),
    }],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};
