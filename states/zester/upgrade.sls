{#- Installs another version of zester through zester-minion itself. See "Upgrading minions" in docs/operations.md. #}
{%- import 'zester/release.jinja' as release with context %}
{%- set installed = '' if release.obstacle else salt['pkg.version']('zester').split('-')[0] %}

{%- if release.obstacle %}
{{ release.refusal(release.obstacle) }}

{%- elif not installed %}
{{ release.refusal('zester was not installed from a .deb or an .rpm here, so there is no package to go back to.') }}

{%- elif installed == release.version %}
zester {{ installed }} is installed:
  test.succeed_without_changes

{%- else %}
{{ release.fetched([installed, release.version]) }}

{#- The job outlives the daemon that started it, so its return tells the outcome. #}
change zester from {{ installed }} to {{ release.version }}:
  cmd.run:
    - name: sh {{ release.folder }}/switch.sh upgrade {{ release.package(installed) }} {{ release.package(release.version) }}
    - env:
        MINION_ID: {{ opts['id'] | json }}
        PATIENCE: '{{ release.patience }}'
        CONFIG_DIR: {{ opts['config_dir'] | json }}
    - order: last
    - require:
      - file: zester's files
{%- endif %}
