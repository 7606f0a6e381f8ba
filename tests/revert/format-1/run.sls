/srv/app.conf: {file.managed: [contents: two, mode: '0600']}
/srv/new/file: {file.managed: [contents: new, makedirs: true, mode: '0644', dir_mode: '0755']}
/srv/old: file.absent
/srv/stamp: {file.touch: [mtime: 1100000000]}
/srv/alias: {file.hardlink: [target: /srv/app.conf]}
web: {group.present: [gid: 2200, members: [ana]]}
ana: {user.present: [uid: 2011]}
cy: {user.present: [uid: 2003, gid: ops, shell: /bin/sh, home: /srv/cy, createhome: true, date: 19000, maxdays: 90]}
touch /srv/made: {cmd.run: [revert: rm /srv/made]}
'true': cmd.run
