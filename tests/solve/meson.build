tests = ['linear', 'ode', 'ode_transforms', 'roots']
