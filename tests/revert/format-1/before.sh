# The host on which run.sls was recorded. Nothing here depends on the machine or the day.
rm -f /etc/subuid /etc/subgid
groupadd -g 2100 ops
useradd -u 2001 -g ops -s /bin/sh -p '$6$salt$hash' -d /srv/ana ana
chage -d 19000 -m 0 -M 99999 -W 7 ana
mkdir -p /srv/ana /srv/old/sub
echo notes >/srv/ana/notes
chown -R ana: /srv/ana
cd /srv
echo one >app.conf
setfattr -n user.note -v 0xff00 app.conf
echo data >old/sub/data
ln old/sub/data old/twin
ln -s sub/data old/link
touch -d @1000000000 stamp
