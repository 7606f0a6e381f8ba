use std::path::Path;

use zester_state::prelude::*;

use super::change::Change;
use super::connection::{identifier, literal};
use super::facts::{EXISTS, Object};
use super::server::{Access, Server};

const TABLESPACES: &str = r#"
    SELECT spcname AS name, pg_get_userbyid(spcowner) AS "Owner", spcacl AS "ACL", spcoptions AS "Opts",
        pg_tablespace_location(oid) AS "Location" FROM pg_tablespace"#;

/// The tablespaces, by name.
#[function("postgres.tablespace_list")]
fn tablespace_list(cx: &Context, #[param(flatten)] server: Server) -> Result<Dict> {
    Ok(server.listing(cx, TABLESPACES))
}

/// Whether a tablespace exists.
#[function("postgres.tablespace_exists")]
fn tablespace_exists(cx: &Context, name: String, #[param(flatten)] server: Server) -> Result<bool> {
    Ok(tablespace_list(cx, server)?.contains(&name))
}

/// Keeps a tablespace.
#[derive(Params)]
pub struct Present {
    /// The tablespace's name.
    name: String,
    /// Its directory, which exists and belongs to the server's account.
    directory: String,
    /// Settings such as `seq_page_cost`.
    #[param(default)]
    options: Dict,
    /// The role that owns it.
    owner: Option<String>,
    #[param(flatten)]
    access: Access,
}

impl State for Present {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let (name, title, changes) = (&self.name, identifier(&self.name), Dict::new());
        let (found, mut sql) = (self.access.find(cx, None, Object::Tablespace(name.clone()))?, String::new());
        if let Some(owner) = self.owner.as_ref().filter(|owner| found.differs(cx, "owner", Some(owner))) {
            sql += &format!("ALTER TABLESPACE {title} OWNER TO {};", identifier(owner));
            changes.insert("owner", owner);
        }
        let differs =
            |(key, value): &(Value, Value)| found.differs(cx, &format!("option {key}"), Some(&value.to_string()));
        let options: Dict = self.options.iter().filter(differs).collect();
        for (key, value) in options.iter() {
            sql += &format!(
                "ALTER TABLESPACE {title} SET ({} = {});",
                identifier(&key.to_string()),
                literal(&value.to_string())
            );
            changes.insert("options", options.clone());
        }
        let what = if options.is_empty() { ["owner", "owner"] } else { ["options", "opts"] };
        match found.facts.value(EXISTS) {
            None => {
                cx.differs(EXISTS, false, true);
                let sql = format!("CREATE TABLESPACE {title} LOCATION {}; {sql}", literal(&self.directory));
                let change =
                    found.change(sql, format!("The tablespace {name} has been created"), dict! { name => "Present" });
                Ok(change.proposed(format!("Tablespace {name} is set to be created")))
            }
            Some(place) if Path::new(place) != Path::new(&self.directory) => {
                fail!(
                    "Tablespace {name} is not at the right location. It is in {place}, and only a new one can be elsewhere."
                )
            }
            Some(_) if sql.is_empty() => Ok(Check::holds(format!("Tablespace {name} is already present"))),
            Some(_) => {
                let change =
                    found.change(sql, format!("Tablespace {name} {} changed", what[1]), dict! { name => changes });
                Ok(change.proposed(format!("Tablespace {name} {} to be altered", what[0])))
            }
        }
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.apply(host)
    }
}

/// Drops a tablespace. The server refuses unless it is empty.
#[derive(Params)]
pub struct Absent {
    /// The tablespace's name.
    name: String,
    #[param(flatten)]
    access: Access,
}

impl State for Absent {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let (name, found) = (&self.name, self.access.find(cx, None, Object::Tablespace(self.name.clone()))?);
        let comments = ["is not present, so it cannot be removed", "is set to be removed", "has been removed"];
        Ok(found.removal(cx, comments.map(|it| format!("Tablespace {name} {it}"))))
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.apply(host)
    }
}
