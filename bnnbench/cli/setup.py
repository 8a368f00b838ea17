"""bnnbench setup"""

import click


@click.command()
def setup() -> None:
    """Get the toolchain and compile the programs. Otherwise this is done on first use."""
    from bnnbench.stan.build import PROGRAMS, build
    from bnnbench.stan.toolchain import find_toolchain

    click.echo(f"CmdStan: {find_toolchain().cmdstan}")
    for program in PROGRAMS:
        click.echo(f"{program}: {build(program)}")
