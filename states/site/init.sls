# A deploy account, and a site whose settings come from pillar.
{% set site = salt['pillar.get']('site', {'port': 80}, merge=True) %}

www:
  group.present: []

deploy:
  user.present:
    - uid: 1500
    - shell: /bin/bash
    - createhome: true
    - groups: [www]
    - remove_groups: false
    - require:
      - group: www

/srv/site:
  file.directory:
    - user: deploy
    - group: www
    - mode: '0750'
    - require:
      - user: deploy

/srv/site/site.conf:
  file.managed:
    - source: salt://site/site.conf.jinja
    - template: jinja
    - context:
        site: {{ site | tojson }}
    - group: www
    - mode: '0640'
    - require:
      - file: /srv/site
