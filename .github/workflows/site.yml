# Builds the website, and replaces the gh-pages branch with it. See docs/running.md.
name: site
on: workflow_dispatch
permissions:
  contents: write
concurrency: site
jobs:
  publish:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: python launch.py site --repository "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - name: Publish
        run: |
          git checkout --quiet --orphan published
          git --work-tree=site add --all
          git -c user.name=rlcourse -c user.email=site@rlcourse.invalid commit --quiet -m "Build the site from $GITHUB_SHA"
          git push --force origin HEAD:gh-pages
