tests = ['linear', 'ode', 'ode_transforms', 'roots']
test_settings = {
  'linear': {'long': true},
}
