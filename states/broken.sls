# A roll-out that does damage and then fails, for trying state.revert. Apply `site` first.

retire-deploy:
  user.absent:
    - name: deploy
    - purge: true

/srv/site/site.conf:
  file.managed:
    - contents: listen nowhere;

health-check:
  test.fail_without_changes:
    - comment: The site does not answer.
