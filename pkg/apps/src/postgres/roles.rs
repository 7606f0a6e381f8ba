//! The functions for roles, and the attributes that they share with the states.

use zester_state::prelude::*;
use zester_value::json;

use super::connection::{identifier, literal};
use super::facts::Object;
use super::password::Hashing;
use super::server::Server;
use zester_kit::arguments::split_at_commas;

/// Each role's name, and the rest as JSON. `pg_roles` is readable by all, and has no passwords.
const ROLES: &str = "
    SELECT rolname AS name, json_build_object(
        'superuser', rolsuper, 'inherits privileges', rolinherit, 'can create roles', rolcreaterole,
        'can create databases', rolcreatedb, 'can update system catalogs', NULL, 'can login', rolcanlogin,
        'replication', rolreplication, 'connections', NULLIF(rolconnlimit, -1),
        'expiry time', NULLIF(rolvaliduntil, 'infinity')::timestamp(0), 'defaults variables', COALESCE(rolconfig::text, ''),
        'groups', ARRAY(SELECT pg_get_userbyid(roleid) FROM pg_auth_members WHERE member = pg_roles.oid)
    ) AS role FROM pg_roles";

/// The roles, by name.
#[function("postgres.user_list", unsupported = "return_password")]
fn user_list(cx: &Context, #[param(flatten)] server: Server) -> Result<Dict> {
    let role = |row: &Dict| json::load(&row.get("role").unwrap_or_default().to_text()).map_err(Error::new);
    server.rows_or_nothing(cx, ROLES).iter().map(|row| Ok((row.get("name"), role(row)?))).collect()
}

/// A role's attributes and groups, if it exists.
#[function("postgres.role_get", unsupported = "return_password")]
fn role_get(cx: &Context, name: String, #[param(flatten)] server: Server) -> Result<Option<Value>> {
    Ok(user_list(cx, server)?.get(&name))
}

/// Whether a role exists.
#[function("postgres.user_exists")]
fn user_exists(cx: &Context, name: String, #[param(flatten)] server: Server) -> Result<bool> {
    Ok(role_get(cx, name, server)?.is_some())
}

/// A role's attributes. One that is left out stays as it is.
#[derive(Params)]
pub struct Attributes {
    /// It may create databases.
    pub createdb: Option<bool>,
    /// It may create roles.
    pub createroles: Option<bool>,
    /// It has the privileges of its groups.
    pub inherit: Option<bool>,
    /// It may sign in.
    pub login: Option<bool>,
    /// How many connections it may have.
    pub connlimit: Option<i32>,
    /// How its password is hashed.
    #[param(default = "md5")]
    pub encrypted: Hashing,
    /// It may do anything.
    pub superuser: Option<bool>,
    /// It may stream the server's changes.
    pub replication: Option<bool>,
    /// Its password, or that password's hash. `false` removes it.
    #[param(secret)]
    pub rolepassword: Option<Value>,
    /// When its password expires.
    pub valid_until: Option<String>,
    /// Roles to add it to, as a list or separated by commas.
    #[param(default)]
    pub groups: Vec<String>,
}

impl Attributes {
    /// Each with the server's word for it, and the argument's name.
    pub fn flags(&self) -> [(&'static str, &'static str, Option<bool>); 6] {
        [
            ("CREATEDB", "createdb", self.createdb),
            ("INHERIT", "inherit", self.inherit),
            ("LOGIN", "login", self.login),
            ("CREATEROLE", "createroles", self.createroles),
            ("REPLICATION", "replication", self.replication),
            ("SUPERUSER", "superuser", self.superuser),
        ]
    }

    fn password(&self, role: &str) -> Result<Option<String>> {
        Ok(match self.rolepassword.as_ref().map(|given| (given, given.to_text())) {
            Some((Value::Bool(false), _)) => Some("NULL".to_owned()),
            Some((Value::Str(_) | Value::Int(_), text)) if !text.is_empty() => {
                Some(literal(&self.encrypted.verifier(role, &text)?))
            }
            None | Some((Value::Str(_), _)) => None,
            Some(_) => fail!("a role's password must be a string, or false"),
        })
    }

    /// One transaction, so that a missing group leaves no half-made role.
    pub fn statements(&self, verb: &str, role: &str) -> Result<String> {
        let flags = self.flags().map(|(flag, _, is_on)| Some(format!(" {}{flag}", if is_on? { "" } else { "NO" })));
        let values = [
            self.connlimit.map(|limit| format!(" CONNECTION LIMIT {limit}")),
            self.password(role)?.map(|password| format!(" PASSWORD {password}")),
            self.valid_until.as_deref().map(|time| format!(" VALID UNTIL {}", literal(time))),
        ];
        let (role, options) = (identifier(role), flags.into_iter().chain(values).flatten().collect::<String>());
        let grant = |group: &String| format!("GRANT {} TO {role}; ", identifier(group));
        let grants: String = split_at_commas(&self.groups).iter().map(grant).collect();
        Ok(format!("BEGIN; {verb} ROLE {role}{options}; {grants}COMMIT;"))
    }
}

fn alter(cx: &Scope, server: &Server, role: String, sql: &str) -> Result<bool> {
    server.find(cx, Object::Role(role))?.alter(cx.writer()?, sql).map(|_| true)
}

/// Creates a role, which by default may sign in.
#[function("postgres.user_create")]
fn user_create(
    cx: &Scope,
    username: String,
    #[param(flatten)] server: Server,
    #[param(flatten)] attributes: Attributes,
) -> Result<bool> {
    let sql = Attributes { login: attributes.login.or(Some(true)), ..attributes }.statements("CREATE", &username)?;
    alter(cx, &server, username, &sql)
}

/// Creates a role, which by default may not sign in.
#[function("postgres.group_create")]
fn group_create(
    cx: &Scope,
    groupname: String,
    #[param(flatten)] server: Server,
    #[param(flatten)] attributes: Attributes,
) -> Result<bool> {
    alter(cx, &server, groupname.clone(), &attributes.statements("CREATE", &groupname)?)
}

/// Changes a role.
#[function("postgres.group_update")]
fn group_update(
    cx: &Scope,
    groupname: String,
    #[param(flatten)] server: Server,
    #[param(flatten)] attributes: Attributes,
) -> Result<bool> {
    user_update(cx, groupname, server, attributes)
}

/// Removes a role. The server refuses while the role owns anything.
#[function("postgres.group_remove")]
fn group_remove(cx: &Scope, groupname: String, #[param(flatten)] server: Server) -> Result<bool> {
    user_remove(cx, groupname, server)
}

/// Changes a role.
#[function("postgres.user_update")]
fn user_update(
    cx: &Scope,
    username: String,
    #[param(flatten)] server: Server,
    #[param(flatten)] attributes: Attributes,
) -> Result<bool> {
    let sql = attributes.statements("ALTER", &username)?;
    alter(cx, &server, username, &sql)
}

/// Removes a role. The server refuses while the role owns anything.
#[function("postgres.user_remove")]
fn user_remove(cx: &Scope, username: String, #[param(flatten)] server: Server) -> Result<bool> {
    let sql = format!("DROP ROLE {};", identifier(&username));
    alter(cx, &server, username, &sql)
}
