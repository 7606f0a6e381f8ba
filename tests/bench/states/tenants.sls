# Fifty tenants of twenty states each: a group, a user, a folder and seventeen files.
{% for number in range(50) %}
{% set tenant = 'tenant' ~ number %}
{% set folder = grains.work ~ '/tenants/' ~ tenant %}
{{ tenant }}:
  group.present:
    - gid: {{ 20000 + number }}
  user.present:
    - uid: {{ 20000 + number }}
    - gid: {{ 20000 + number }}
    - createhome: false
    - require:
      - group: {{ tenant }}
  file.directory:
    - name: {{ folder }}
    - user: {{ tenant }}
    - makedirs: true
    - require:
      - user: {{ tenant }}
{% for worker in range(17) %}
{{ folder }}/worker{{ worker }}.ini:
  file.managed:
{%- if worker is even %}
    - source: salt://worker.ini.jinja
    - template: jinja
    - context: {tenant: {{ tenant }}, worker: {{ worker }}}
{%- else %}
    - contents: 'enabled = no'
{%- endif %}
    - group: {{ tenant }}
    - mode: '0640'
    - require:
      - file: {{ tenant }}
{% endfor %}
{% endfor %}
