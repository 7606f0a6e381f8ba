use zester_testhost::{TestHost, json};

use crate::support::host_with_unpacked;

#[test]
fn gems_come_and_go_with_their_dependencies_and_programs() {
    let host = host_with_unpacked("ruby");
    host.sh(r#"mkdir -p /srv/gems/gems /tmp/work/bin; cd /tmp/work; echo 'puts "hi"' | tee bin/tool >bin/old
        ruby -rrubygems/package -rrubygems/indexer -e '
          [%w[base 1.0], %w[tool 1.0], %w[tool 2.0], %w[old 1.0]].each do |name, version|
            spec = Gem::Specification.new(name, version) { |it| it.summary = it.author = "test" }
            spec.executables = [name] unless name == "base"
            spec.add_dependency("base") if name == "tool"
            Gem::Package.build(spec, true, false, "/srv/gems/gems/#{spec.file_name}")
          end
          Gem::Indexer.new("/srv/gems").generate_index' >/dev/null
        printf ':sources: [file:///srv/gems/]\n' >/root/.gemrc; cp -r /srv/gems /srv/more
        mkdir -p /root/.local/share; ln -s /tmp/work /root/.local/share/gem; gem install --no-document old"#);
    let sls = "tool: {gem.installed: [version: '< 2']}\nold: gem.removed\nfile:///srv/more: gem.sources_add";
    host.round_trip(sls, |host| {
        assert_eq!(host.call(&["gem.list", "too"]).local(), json!({"tool": ["1.0"]}));
        assert_eq!(host.sh("tool; ! command -v old"), "hi");
    });
    assert_eq!(host.sh("old"), "hi");
    host.apply("tool: gem.installed\nbase: gem.removed").expect_failure("Could not remove gem");
    host.apply("--local: gem.installed").expect_failure("not the name of a package");
}

#[test]
fn npm_packages_are_installed_replaced_and_removed() {
    let host = TestHost::new();
    host.sh(
        r#"mkdir -p /srv/{app,packs} /tmp/package; cd /tmp; printf 'cache=/tmp/cache\noffline=true\n' >/root/.npmrc
        pack() {
          echo "{\"name\": \"$1\", \"version\": \"$2\", \"bin\": {\"$1\": \"run\"}}" >package/package.json
          printf '#!/bin/sh\necho %s' $2 >package/run; tar -czf /srv/packs/$1-$2.tgz package
        }
        pack new 1.0.0; pack tool 1.0.0; pack tool 2.0.0; pack old 1.0.0
        echo '{"dependencies": {"tool": "file:/srv/packs/tool-1.0.0.tgz"}}' >/srv/app/package.json
        npm install --global /srv/packs/{tool,old}-1.0.0.tgz"#,
    );
    let sls = "tools: {npm.installed: [pkgs: [/srv/packs/new-1.0.0.tgz, /srv/packs/tool-2.0.0.tgz]]}
old: npm.removed
/srv/app: npm.bootstrap";
    host.round_trip(sls, |host| {
        assert_eq!(host.sh("new; tool; /srv/app/node_modules/.bin/tool; ! command -v old"), "1.0.0\n2.0.0\n1.0.0");
        host.apply("tool@^2: npm.installed").expect_unchanged();
        host.preview("tool@^3: npm.installed").expect_pending();
    });
    assert_eq!(host.sh("tool; old"), "1.0.0\n1.0.0");
}
