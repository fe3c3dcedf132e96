"""`uav train`"""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from uav_perception.catalogue import find_model
from uav_training.recipe import load_recipe, parse_overrides, recipe_names

_DEFAULT_RECIPE = "swiftcentre"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, help="a labelled dataset in its native layout")
    parser.add_argument(
        "--out", type=Path, required=True, help="the run's folder; an unfinished run there resumes"
    )
    parser.add_argument(
        "--recipe",
        help=f"a file, or one of {', '.join(recipe_names())} (default: {_DEFAULT_RECIPE})",
    )
    parser.add_argument("--model", help="a shipped model or a bundle's folder to fine-tune")
    parser.add_argument("--teacher", type=Path, help="the folder of a run to imitate")
    parser.add_argument("--minutes", type=float, help="a time budget, in place of the recipe's")
    parser.add_argument("--epochs", type=float, help="a budget in epochs, in place of the recipe's")
    parser.add_argument("--seed", type=int)
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="SETTING=VALUE",
        help="change any recipe setting",
    )
    parser.add_argument("--device", default="auto", choices=("auto", "cpu", "cuda"))


def run(arguments: Namespace) -> None:
    from uav_training.networks import TEACHER  # torch takes seconds to load, unlike --help
    from uav_training.runs import train
    from uav_training.weights import weights_entry

    overrides = {
        k: v
        for k, v in vars(arguments).items()
        if k in ("minutes", "epochs", "seed") and v is not None
    }
    base = find_model(arguments.model) if arguments.model else None
    if base and not arguments.recipe:
        overrides.update(
            network=weights_entry(base)["network"],
            size=base.model.input[:2],
            resize=base.model.input.resize,
        )
    name = arguments.recipe or ("fine-tune" if base else _DEFAULT_RECIPE)
    recipe = load_recipe(name, {**overrides, **parse_overrides(arguments.set)})
    state = train(
        arguments.dataset, arguments.out, recipe, arguments.device, base, arguments.teacher
    )
    if os.environ.get("RANK", "0") == "0":
        following = f"uav export {arguments.out} --out BUNDLE"
        if recipe.network == TEACHER:
            following = f"uav train {arguments.dataset} --teacher {arguments.out} --out RUN"
        print(f"Best validation AP50: {state.best_scores['ap50']:.3f}. Next: {following}")
