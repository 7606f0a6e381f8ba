# A mistake on purpose: it lets open connections live on, and forgets the master's ports.
# Apply it only with revert_unless_confirmed.
firewall:
  cmd.run:
    - name: |
        nft -f - <<'RULES'
        table inet site {
          chain out {
            type filter hook output priority 0
            tcp flags syn tcp dport != { 80, 443 } drop
          }
        }
        RULES
    - revert: nft delete table inet site
