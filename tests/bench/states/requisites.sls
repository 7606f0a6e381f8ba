# Forty layers of fifty states. Each state outside the first layer has five requisites in the layer before.
{% for layer in range(40) %}
{% for node in range(50) %}
node-{{ layer }}-{{ node }}:
  test.nop:
    - name: node-{{ layer }}-{{ node }}
{%- if layer %}
{%- for kind in ['require', 'watch', 'require_any', 'onchanges', 'watch_any'] %}
    - {{ kind }}:
      - test: node-{{ layer - 1 }}-{{ (node + loop.index) % 50 }}
{%- endfor %}
{%- endif %}
{% endfor %}
{% endfor %}
