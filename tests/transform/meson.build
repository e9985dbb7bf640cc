tests = [
]
