{{ grains.work }}/large.bin:
  file.managed:
    - source: salt://large.bin
