#!/bin/sh
# Answers ssh's questions for zester-ssh, from the environment.
case $1 in *"(yes/no"*) exec echo no ;; esac
# The ssh that reaches a jump host inherits all this, and must not hand that host the password.
read -r _ _ _ starter _ <"/proc/$PPID/stat"
case $1 in
  "Enter passphrase for "*) printf '%s\n' "$ZESTER_SSH_PASSPHRASE" ;;
  *) [ "$starter" = "$ZESTER_SSH_STARTER" ] && [ -n "$ZESTER_SSH_PASSWORD" ] && printf '%s\n' "$ZESTER_SSH_PASSWORD" ;;
esac
