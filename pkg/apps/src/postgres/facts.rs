//! What the server knows of an object, with the SQL that would make each part so again.

use serde::{Deserialize, Serialize};
use zester_host::{Host, Result};

use super::connection::{Connection, literal};

/// The first fact of an object that is there.
pub const EXISTS: &str = "exists";
/// A password, as those who may not read it see it.
pub const UNREADABLE: &str = "********";

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Object {
    Role(String),
    Database(String),
    /// Who owns each thing in the connection's database.
    Owners,
    Schema(String),
    Extension(String),
    Tablespace(String),
    /// What `role` may do to the things of a `sort`, such as `TABLE`: the one with that name, or all in the schema.
    Grants {
        role: String,
        sort: String,
        schema: String,
        name: Option<String>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Fact {
    pub key: String,
    pub value: String,
    /// Makes it so. It is empty if nothing can.
    pub set: String,
    /// Takes it away, if it is of a kind that need not be there.
    pub unset: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Facts(pub Vec<Fact>);

impl Facts {
    pub fn value(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|fact| fact.key == key).map(|fact| fact.value.as_str())
    }

    pub fn exists(&self) -> bool {
        self.value(EXISTS).is_some()
    }
}

/// Only a superuser sees the passwords' hashes.
const CHOOSE_ROLES: &str = r"
    SELECT CASE WHEN has_table_privilege('pg_authid', 'SELECT') THEN 'pg_authid' ELSE 'pg_roles' END AS roles \gset";

const ROLE: &str = "
    WITH it AS (SELECT oid AS id, *, format('ALTER ROLE %I ', rolname) AS alter FROM :roles, given WHERE rolname = name)
    SELECT 0, 'exists', '', format('CREATE ROLE %I', name), format('DROP ROLE %I', name) FROM it
    UNION ALL SELECT 1, flag, is_on::text, alter || CASE WHEN is_on THEN '' ELSE 'NO' END || flag, '' FROM it, LATERAL (VALUES
        ('SUPERUSER', rolsuper), ('INHERIT', rolinherit), ('CREATEROLE', rolcreaterole), ('CREATEDB', rolcreatedb),
        ('LOGIN', rolcanlogin), ('REPLICATION', rolreplication), ('BYPASSRLS', rolbypassrls)) flags (flag, is_on)
    UNION ALL SELECT 1, 'connection limit', rolconnlimit::text, alter || 'CONNECTION LIMIT ' || rolconnlimit, '' FROM it
    UNION ALL SELECT 1, 'expiry', extract(epoch FROM rolvaliduntil)::text, alter || format('VALID UNTIL %L', rolvaliduntil),
        alter || 'VALID UNTIL ''infinity''' FROM it WHERE rolvaliduntil <> 'infinity'
    UNION ALL SELECT 1, 'password', rolpassword, alter || 'PASSWORD ' || quote_literal(NULLIF(rolpassword, '********')),
        alter || 'PASSWORD NULL' FROM it WHERE rolpassword IS NOT NULL
    UNION ALL SELECT 1, 'comment', note, format('COMMENT ON ROLE %I IS %L', name, note), ''
        FROM it, shobj_description(id, 'pg_authid') note WHERE note IS NOT NULL
    UNION ALL SELECT 1, 'settings' || coalesce(' in ' || datname, ''), setconfig::text, '', ''
        FROM it JOIN pg_db_role_setting ON setrole = id LEFT JOIN pg_database d ON d.oid = setdatabase
    UNION ALL SELECT 2, CASE WHEN member = id THEN 'membership of ' || parent ELSE 'member ' || child END,
        bool_or(admin_option)::text,
        format('GRANT %I TO %I', parent, child) || CASE WHEN bool_or(admin_option) THEN ' WITH ADMIN OPTION'
            ELSE format('; REVOKE ADMIN OPTION FOR %I FROM %I', parent, child) END,
        format('REVOKE %I FROM %I', parent, child)
        FROM it JOIN pg_auth_members ON id IN (member, roleid), pg_get_userbyid(roleid) parent, pg_get_userbyid(member) child
        GROUP BY id, member, parent, child";

const DATABASE: &str = "
    WITH it AS (SELECT *, format('ALTER DATABASE %I ', name) AS alter FROM pg_database, given WHERE datname = name)
    SELECT 0, 'exists', '', '', format('DROP DATABASE %I', name) FROM it
    UNION ALL SELECT 1, 'owner', owner::text, alter || format('OWNER TO %I', owner), '' FROM it, pg_get_userbyid(datdba) owner
    UNION ALL SELECT 1, 'tablespace', spcname::text, alter || format('SET TABLESPACE %I', spcname), ''
        FROM it JOIN pg_tablespace t ON t.oid = dattablespace
    UNION ALL SELECT 1, key, value, '', '' FROM it, LATERAL (VALUES
        ('encoding', pg_encoding_to_char(encoding)::text), ('lc_collate', datcollate::text), ('lc_ctype', datctype::text)
    ) fixed (key, value)";

/// What users have made in a database, apart from the members of extensions. Ids below 16384 are the server's own.
const OWNERS: &str = "
    WITH things (id, class, sort, title, owner) AS (
        SELECT oid, tableoid, 'SCHEMA', quote_ident(nspname), nspowner FROM pg_namespace WHERE nspname !~ '^pg_'
        UNION ALL SELECT oid, tableoid, 'TABLE', oid::regclass::text, relowner FROM pg_class
            WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND relpersistence <> 't'
        UNION ALL SELECT oid, tableoid, 'ROUTINE', oid::regprocedure::text, proowner FROM pg_proc
        UNION ALL SELECT oid, tableoid, 'TYPE', oid::regtype::text, typowner FROM pg_type WHERE typtype IN ('d', 'e')
        UNION ALL SELECT oid, tableoid, 'LARGE OBJECT', oid::text, lomowner FROM pg_largeobject_metadata)
    SELECT 1, sort || ' ' || title, role::text, format('ALTER %s %s OWNER TO %I', sort, title, role), ''
    FROM things, pg_get_userbyid(owner) role WHERE id >= 16384 AND NOT EXISTS (
        SELECT FROM pg_depend WHERE (classid, objid) = (class, id) AND (deptype = 'e' OR
            deptype IN ('a', 'i') AND EXISTS (SELECT FROM pg_class WHERE oid = id AND relkind = 'S')))";

/// Of `it`, which has `name`, `sort`, `owner` and `acl`.
const OWNER_AND_GRANTS: &str = "
    UNION ALL SELECT 1, 'owner', role::text, format('ALTER %s %I OWNER TO %I', sort, name, role), ''
        FROM it, pg_get_userbyid(owner) role
    UNION ALL SELECT 2, privilege_type || ' for ' || role, is_grantable::text,
        format('GRANT %s ON %s %I TO %I', privilege_type, sort, name, role) ||
            CASE WHEN is_grantable THEN ' WITH GRANT OPTION' ELSE '' END, ''
        FROM it, aclexplode(acl), LATERAL (SELECT CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END) r (role)
        WHERE grantee <> owner";

const SCHEMA: &str = "
    WITH it AS (SELECT oid AS id, name, 'SCHEMA' AS sort, nspowner AS owner, nspacl AS acl FROM pg_namespace, given WHERE nspname = name)
    SELECT 0, 'exists', '', format('CREATE SCHEMA %I', name), format('DROP SCHEMA %I', name) FROM it
    UNION ALL SELECT 1, 'comment', note, format('COMMENT ON SCHEMA %I IS %L', name, note), ''
        FROM it, obj_description(id, 'pg_namespace') note WHERE note IS NOT NULL
    UNION ALL SELECT DISTINCT 1, 'default privileges', '', '', '' FROM it JOIN pg_default_acl ON defaclnamespace = id";

const TABLESPACE: &str = "
    WITH it AS (SELECT name, 'TABLESPACE' AS sort, spcowner AS owner, spcacl AS acl, spcoptions,
        pg_tablespace_location(oid) AS place FROM pg_tablespace, given WHERE spcname = name)
    SELECT 0, 'exists', place, format('CREATE TABLESPACE %I LOCATION %L', name, place), format('DROP TABLESPACE %I', name) FROM it
    UNION ALL SELECT 1, 'option ' || option_name, option_value,
        format('ALTER TABLESPACE %I SET (%I = %L)', name, option_name, option_value),
        format('ALTER TABLESPACE %I RESET (%I)', name, option_name) FROM it, pg_options_to_table(spcoptions)";

const EXTENSION: &str = "
    WITH it AS (SELECT * FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace, given WHERE extname = name)
    SELECT 0, 'exists', '', format('CREATE EXTENSION %I SCHEMA %I VERSION %L', name, nspname, extversion),
        format('DROP EXTENSION %I', name) FROM it
    UNION ALL SELECT 1, 'schema', nspname::text, format('ALTER EXTENSION %I SET SCHEMA %I', name, nspname), '' FROM it
    UNION ALL SELECT 1, 'version', extversion, '', '' FROM it
    UNION ALL SELECT 1, 'tables', '', '', '' FROM it WHERE extconfig IS NOT NULL";

/// A row for every privilege that an owner has, which is every one that there is.
const GRANTS: &str = "
    WITH things (sort, code, schema, names, title, owner, acl) AS (
        SELECT CASE relkind WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END, CASE relkind WHEN 'S' THEN 's' ELSE 'r' END, relnamespace,
            ARRAY[relname::text], oid::regclass::text, relowner, relacl FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
        UNION ALL SELECT 'FUNCTION', 'f', pronamespace,
            ARRAY[proname::text, proname || '(' || replace(oidvectortypes(proargtypes), ', ', ',') || ')'],
            oid::regprocedure::text, proowner, proacl FROM pg_proc WHERE prokind <> 'p'
        UNION ALL SELECT 'SCHEMA', 'n', NULL, ARRAY[nspname::text], quote_ident(nspname), nspowner, nspacl FROM pg_namespace
        UNION ALL SELECT 'DATABASE', 'd', NULL, ARRAY[datname::text], quote_ident(datname), datdba, datacl FROM pg_database
        UNION ALL SELECT 'LANGUAGE', 'l', NULL, ARRAY[lanname::text], quote_ident(lanname), lanowner, lanacl FROM pg_language
        UNION ALL SELECT 'TABLESPACE', 't', NULL, ARRAY[spcname::text], quote_ident(spcname), spcowner, spcacl FROM pg_tablespace)
    SELECT 1, what, coalesce(grantable::text, 'none'), CASE
        WHEN grantable THEN format('GRANT %s TO %I WITH GRANT OPTION', what, role)
        WHEN NOT grantable THEN format('GRANT %s TO %I; REVOKE GRANT OPTION FOR %1$s FROM %2$I', what, role)
        ELSE format('REVOKE %s FROM %I', what, role) END, ''
    FROM given JOIN things ON sort = wanted AND (name IS NULL OR ARRAY[name, replace(name, ', ', ',')] && names)
            AND (schema IS NULL OR schema = (SELECT oid FROM pg_namespace WHERE nspname = within)),
        acldefault(code::\"char\", owner) usual,
        LATERAL (SELECT DISTINCT privilege_type FROM aclexplode(usual)) kinds (privilege),
        format('%s ON %s %s', privilege, sort, title) what,
        LATERAL (SELECT bool_or(is_grantable) FROM aclexplode(coalesce(acl, usual)) WHERE privilege_type = privilege
            AND role = CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END) held (grantable)";

impl Object {
    pub fn facts(&self, host: &Host, connection: &Connection) -> Result<Facts> {
        let named = |name: &str| format!("{}::text AS name", literal(name));
        let (given, query) = match self {
            Self::Role(name) => (named(name), ROLE.to_owned()),
            Self::Database(name) => (named(name), DATABASE.to_owned()),
            Self::Owners => (String::new(), OWNERS.to_owned()),
            Self::Schema(name) => (named(name), [SCHEMA, OWNER_AND_GRANTS].concat()),
            Self::Extension(name) => (named(name), EXTENSION.to_owned()),
            Self::Tablespace(name) => (named(name), [TABLESPACE, OWNER_AND_GRANTS].concat()),
            Self::Grants { role, sort, schema, name } => {
                let ([role, sort, schema], name) = ([role, sort, schema].map(|it| literal(it)), name.as_deref());
                let name = name.map_or("NULL::text AS name".into(), named);
                (
                    format!("{name}, {role}::text AS role, {sort}::text AS wanted, {schema}::text AS within"),
                    GRANTS.into(),
                )
            }
        };
        // With no search path, every name is printed with its schema.
        let preamble = format!("SET search_path = ''; {CHOOSE_ROLES}");
        let query = format!(
            "WITH given AS (SELECT {given}) SELECT * FROM ({query}) facts (rank, key, value, set, unset) ORDER BY rank, key"
        );
        let rows = connection.rows_after(host, &preamble, &query)?.into_iter().map(|row| {
            let [key, value, set, unset] =
                ["key", "value", "set", "unset"].map(|column| row.get(column).unwrap_or_default().to_string());
            Fact { key, value, set, unset }
        });
        Ok(Facts(rows.collect()))
    }

    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Role(name) | Self::Database(name) | Self::Schema(name) => Some(name),
            Self::Extension(name) | Self::Tablespace(name) | Self::Grants { role: name, .. } => Some(name),
            Self::Owners => None,
        }
    }

    /// `database` is the connection's.
    pub fn describe(&self, database: &str) -> String {
        match self {
            Self::Role(name) => format!("PostgreSQL role {name}"),
            Self::Database(name) => format!("PostgreSQL database {name}"),
            Self::Owners => format!("the owners in PostgreSQL database {database}"),
            Self::Schema(name) => format!("schema {name} of PostgreSQL database {database}"),
            Self::Extension(name) => format!("extension {name} of PostgreSQL database {database}"),
            Self::Tablespace(name) => format!("PostgreSQL tablespace {name}"),
            Self::Grants { role, .. } => format!("the privileges of {role} in PostgreSQL database {database}"),
        }
    }
}
