"""Small configs that several tests begin from."""

HERE = '\n[destinations.here]\nadapter = "console"\n'


def with_key(written):
    return f'[sources.team]\napi_key = {written}\n[destinations.here]\nadapter = "console"'
