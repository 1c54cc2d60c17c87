description: Can 20 cameras in a hall each send a picture a second over one IEEE 802.15.4 channel?
duration_s: 30
scheme: {kind: webp, quality: 75}
policy: {target_accuracy: 0.85}
phy: {kind: ieee802154, chip: nrf52840}
medium: csma
edge_power_dbm: 0
nodes:
  - name: camera
    count: 20
    fps: 1
    capture: poisson
    mobility: {radius_m: 25}
    link:
      kind: radio
      path_loss_exponent: 3
      shadowing_db: 3
      fading: rician
