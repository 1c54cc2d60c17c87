def write_report(o):
    return o
