{#- Replaces salt-minion by zester-minion, with the same id and key. See "Move a minion" in docs/migration.md. #}
{%- import 'zester/release.jinja' as release with context %}

{%- if release.obstacle %}
{{ release.refusal(release.obstacle) }}

{%- elif salt['service.status']('zester-minion') and not salt['service.status']('salt-minion') %}
zester-minion has taken over:
  test.succeed_without_changes

{%- else %}
{{ release.fetched([]) }}

zester's package:
  pkg.installed:
    - sources:
      - zester: salt://zester/packages/{{ release.package(release.version) }}
    - refresh: false
    - require:
      - file: zester's files

{#- The switch waits for the end of this job's process, which is the shell's parent. #}
hand over to zester-minion:
  cmd.run:
    - name: sh {{ release.folder }}/switch.sh takeover "$PPID"
    - shell: /bin/sh
    - env:
        MINION_ID: {{ opts['id'] | json }}
        PATIENCE: '{{ release.patience }}'
        PUBLIC_KEY: {{ (opts['pki_dir'] ~ '/minion.pub') | json }}
    - order: last
    - require:
      - pkg: zester's package
{%- endif %}
