use std::path::PathBuf;

use zester_host::files::{Acl, Grantee, Stat};
use zester_host::process::Command;
use zester_kit::files::access::Role;
use zester_state::Function;
use zester_state::prelude::*;

use super::edit::{Listed, Rights, Sort, granting, revoking};

pub const ALL: &[Function] = &[DELFACL, GETFACL, MODFACL, VERSION, WIPEFACLS];

#[derive(Params)]
#[params(no_effect = "raise_err")]
struct Paths {
    /// The files and directories.
    #[param(variadic)]
    paths: Vec<PathBuf>,
    /// Also all that is below them.
    #[param(default)]
    recursive: bool,
}

impl Paths {
    fn each(&self, cx: &Context) -> Result<Vec<Vec<Listed>>> {
        if self.paths.is_empty() {
            fail!("You need to specify at least one file or directory to work with!");
        }
        self.paths.iter().map(|path| Listed::at(cx, path, self.recursive)).collect()
    }

    fn edit(&self, cx: &Scope, edit: impl Fn(Vec<Listed>) -> Result<Vec<Listed>>) -> Result<bool> {
        let edited = self.each(cx)?.into_iter().map(edit).collect::<Result<Vec<_>>>()?;
        edited.iter().flatten().try_for_each(|entry| entry.write(cx.writer()?)).map(|()| true)
    }
}

/// The version of `getfacl`, which the other functions do without.
#[function("acl.version")]
fn version(cx: &Context) -> Result<String> {
    let output = cx.host.ask(&Command::new("getfacl").arg("--version").only_reading())?.checked()?;
    Ok(output.stdout.text().split_whitespace().nth(1).unwrap_or_default().into())
}

fn describe(cx: &Context, list: &Acl, found: &Stat) -> Dict {
    let mut entries = Vec::new();
    for (grantee, bits) in list.0.keys().filter_map(|grantee| Some((*grantee, list.effective(*grantee)?))) {
        let (sort, name) = match grantee {
            Grantee::Owner => ("user", Role::User.name_of(cx, found.uid)),
            Grantee::User(uid) => ("user", Role::User.name_of(cx, uid)),
            Grantee::OwningGroup => ("group", Role::Group.name_of(cx, found.gid)),
            Grantee::Group(gid) => ("group", Role::Group.name_of(cx, gid)),
            Grantee::Mask => ("mask", "".into()),
            Grantee::Other => ("other", "".into()),
        };
        let permissions = dict! { "read" => bits & 4 != 0, "write" => bits & 2 != 0, "execute" => bits & 1 != 0 };
        let described = dict! { "permissions" => permissions, "octal" => u32::from(bits) };
        entries.push((sort, dict! { name.to_string() => described }));
    }
    let sorts = entries.chunk_by(|left, right| left.0 == right.0);
    sorts.map(|same| (same[0].0, same.iter().map(|(_, entry)| entry.clone()).collect::<Vec<_>>())).collect()
}

/// The lists of files, by path. Each entry has the permissions that its mask lets through.
#[function("acl.getfacl")]
fn getfacl(cx: &Context, #[param(flatten)] paths: Paths) -> Result<Dict> {
    let described = |Listed { path, stat, acls, .. }: Listed| {
        let [owner, group] =
            [Role::User.name_of(cx, stat.uid), Role::Group.name_of(cx, stat.gid)].map(|it| it.to_string());
        let (all, comment) =
            (describe(cx, &acls.access, &stat), dict! { "file" => &path, "owner" => owner, "group" => group });
        let flags = [("suid", 0o4000, 's'), ("sgid", 0o2000, 's'), ("sticky", 0o1000, 't')];
        all.extend(
            flags.iter().filter(|(_, bit, _)| stat.mode & bit != 0).map(|(name, ..)| ((*name).into(), true.into())),
        );
        if stat.mode & 0o7000 != 0 {
            comment.insert(
                "flags",
                String::from_iter(flags.map(|(_, bit, it)| if stat.mode & bit == 0 { '-' } else { it })),
            );
        }
        all.insert("comment", comment);
        all.extend(
            (!acls.default.0.is_empty()).then(|| ("defaults".into(), describe(cx, &acls.default, &stat).into())),
        );
        (path, all)
    };
    Ok(paths.each(cx)?.into_iter().flatten().map(described).collect())
}

/// Removes all entries but those of the mode, and a directory's default list.
#[function("acl.wipefacls")]
fn wipefacls(cx: &Scope, #[param(flatten)] paths: Paths) -> Result<bool> {
    paths.edit(cx, |mut entries| {
        entries.iter_mut().for_each(Listed::wipe);
        Ok(entries)
    })
}

/// Adds or changes an entry.
#[function("acl.modfacl")]
fn modfacl(
    cx: &Scope,
    acl_type: Sort,
    #[param(default)] acl_name: String,
    #[param(default)] perms: Rights,
    #[param(flatten)] paths: Paths,
) -> Result<bool> {
    let grantee = acl_type.grantee(cx, &acl_name)?;
    paths.edit(cx, |entries| granting(entries, &acl_type, &[grantee], &perms, false))
}

/// Removes an entry.
#[function("acl.delfacl")]
fn delfacl(
    cx: &Scope,
    acl_type: Sort,
    #[param(default)] acl_name: String,
    #[param(flatten)] paths: Paths,
) -> Result<bool> {
    let grantee = acl_type.grantee(cx, &acl_name)?;
    paths.edit(cx, |entries| revoking(entries, &acl_type, &[grantee]))
}
