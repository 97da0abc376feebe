"""`timbrel demo`."""

import tempfile
from pathlib import Path

import click

import timbrel
from timbrel.cli.output import print_diagnostic, show_progress
from timbrel.cli.recommend import print_recommendation

SONGS_PER_STYLE = 10


@click.command()
def run_demo() -> None:
    """Take a tour on synthesised music.

    It does not use or change your catalogue.
    """
    from timbrel.app.server import Ports, run_services
    from timbrel.audio.synthetic import STYLES, write_catalogue, write_song
    from timbrel.common.api.json_format import convert_recommendation_to_dict
    from timbrel.common.api.services import SERVICES
    from timbrel.common.core.settings import Settings

    user_settings = Settings.read_environment()
    with tempfile.TemporaryDirectory() as directory:
        settings = Settings(home=f"{directory}/home", **user_settings.weights_settings)
        print_diagnostic(
            f"1. Synthesising {SONGS_PER_STYLE * len(STYLES)} songs. All music here is synthetic."
        )
        manifest = write_catalogue(Path(directory), SONGS_PER_STYLE)
        with run_services(SERVICES, settings, Ports()) as running:
            address = f"127.0.0.1:{running.server.port}"
            with timbrel.Client(address, settings=settings) as client:
                print_diagnostic(f"2. Adding them and training a model, over gRPC at {address}.")
                with show_progress() as progress:
                    client.add(manifest, progress=progress)
                    client.train(progress=progress)
                print_diagnostic("3. Recommending tags for new synthetic songs.")
                for style in STYLES[:2]:
                    song = write_song(
                        Path(directory, f"new {style.genre} song.wav"), style, seed=999
                    )
                    response = client.recommend(
                        song, top_n=2, attributes=["genre", "mood", "instrument"]
                    )
                    print_recommendation(
                        {"source": song.name} | convert_recommendation_to_dict(response)
                    )
    print_diagnostic("Now try real music: timbrel recommend song.mp3")
