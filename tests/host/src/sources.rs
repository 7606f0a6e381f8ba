//! Scripts that make git repositories and encrypted values.

/// Defines `commit REPOSITORY BRANCH SCRIPT`. It runs the script in the repository, which it makes if need be, and
/// commits. A new branch starts from the one that was last committed to.
pub const COMMIT: &str = r#"
commit() (
  export GIT_CONFIG_GLOBAL=/dev/null GIT_{AUTHOR,COMMITTER}_{NAME=test,EMAIL=test@example.test}
  [[ -d $1 ]] || git init -q "$1"
  cd "$1"
  git checkout -q "$2" -- 2>/dev/null || git checkout -qb "$2"
  eval "$3"
  git add -A
  git commit -q --allow-empty -m change
)
"#;

/// Defines `keyring FOLDER`, and `seal FOLDER`, which encrypts its input to that keyring as a quoted YAML string.
pub const GPG: &str = r#"
keyring() {
  mkdir -pm 700 "$1"
  gpg --homedir "$1" --batch --quiet --passphrase '' --quick-generate-key test@example.test future-default default never
}
seal() {
  printf '"%s"\n' "$(gpg --homedir "$1" --batch --quiet --armor --encrypt --recipient test@example.test | sed -z 's/\n/\\n/g')"
}
"#;
