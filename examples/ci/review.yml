# Copy this to .github/workflows/review.yml. It needs two settings of the repository's:
#   the secret DBT_PROFILES   a profiles.yml whose default target can read production, and which
#                             has a target named prod that needs no password
#   the variable DBTBOX_URL   where to download a dbtbox binary for Linux that you have built
name: dbtbox review

# This event has the secrets for a fork's branch too. So no step may run the branch's files,
# other than through `dbtbox review`.
on: pull_request_target

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: dbtbox-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  review:
    runs-on: ubuntu-latest
    env:
      DBTBOX_CONNECT: "true"
      DBTBOX_DEFER_TARGET: prod
      DBTBOX_PROFILE: analytics # change this to your profile's name; the branch must not choose one
      NUMBER: ${{ github.event.pull_request.number }}
    steps:
      - uses: actions/checkout@v4 # your own branch, with the history that the merge base needs
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Set up dbtbox
        env:
          URL: ${{ vars.DBTBOX_URL }}
          PROFILES: ${{ secrets.DBT_PROFILES }}
        run: |
          curl --fail --silent --show-error --location --output "$RUNNER_TEMP/dbtbox" "$URL"
          sudo install "$RUNNER_TEMP/dbtbox" /usr/local/bin/dbtbox
          mkdir -p ~/.dbt && printf '%s\n' "$PROFILES" > ~/.dbt/profiles.yml
          dbtbox image build --profiles-dir ~/.dbt
          if [ -f packages.yml ] || [ -f dependencies.yml ]; then dbtbox deps --profiles-dir ~/.dbt; fi
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
          persist-credentials: false
          clean: false # keeps the packages
      - name: Review
        env:
          BASE: origin/${{ github.base_ref }}
        run: | # the merge is what production would get
          git -c user.name=review -c user.email=review@example.com merge --no-edit "$BASE"
          dbtbox review --profiles-dir ~/.dbt --base "$BASE" --markdown > "$RUNNER_TEMP/review.md"
      - name: Comment
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
        working-directory: ${{ runner.temp }}
        run: |
          [ -s review.md ] || echo "The review did not finish. The job's log says why." > review.md
          gh pr comment "$NUMBER" --repo "$GITHUB_REPOSITORY" --edit-last --create-if-none --body-file review.md
