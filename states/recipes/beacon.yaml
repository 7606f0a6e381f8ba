# zester-call --local recipe.plan states/recipes/beacon.yaml
version: 1

vars:
  folder: {value: /etc/beacon}
  greeting: {value: Greetings}

resources:
  - id: account
    type: user
    with: {name: beacon, system: true, shell: /usr/sbin/nologin}

  - id: folder
    type: directory
    with: {path: "{{ vars.folder }}"}

  - id: message
    type: file
    depends_on: [account, folder]
    notify: [restart]
    with:
      path: "{{ vars.folder }}/message"
      content: "{{ vars.greeting }} from {{ facts.hostname }}\n"
      owner: beacon
      mode: "0440"

  - id: unit
    type: template
    notify: [restart]
    with: {path: /etc/systemd/system/beacon.service, source: beacon.service}

  - id: service
    type: service
    depends_on: [message, unit]
    with: {name: beacon, state: running, enabled: true}

handlers:
  - {id: restart, service: beacon, action: restart}
