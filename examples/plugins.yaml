# python -m scenarios.run examples/plugins.yaml \
#   --plugin examples/my_link.py --plugin examples/my_policy.py --plugin examples/my_scheme.py
description: How do a policy and a scheme of your own fare on a link of your own?
duration_s: 20
nodes:
  - name: own-policy
    link: &swell {kind: custom, name: Swell, options: {depth_db: 6, period_s: 8}}
    policy: {kind: custom, name: ConstantEnergy, options: {energy: 12}, reports: none}
  - name: own-scheme
    link: *swell
    scheme: {kind: custom, name: AnalogPixels}
  - name: pssg
    link: *swell
