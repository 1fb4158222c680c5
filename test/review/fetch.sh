#!/bin/sh
# Usage: fetch.sh BASE FOLDER [NAME...]
# Fills FOLDER with the public projects that the review is proved and measured on, each cloned from
# BASE/OWNER/NAME and unpacked at a pinned commit. They are the work of dbt Labs and of Fivetran,
# and keep their own notices. One that is there already is left alone. With names, it fetches only
# those.
set -eu
base=$1 folder=$2
shift 2
wanted=" $* "

# unpack NAME REPOSITORY COMMIT [PATHSPEC...]
unpack() {
	case $wanted in "  " | *" $1 "*) ;; *) return 0 ;; esac
	into=$folder/$1 repository=$2 commit=$3
	shift 3
	[ "$(cat "$into/.commit" 2>/dev/null)" != "$commit" ] || return 0
	rm -rf "$into" "$into.git"
	mkdir -p "$into"
	git clone --quiet --bare "$base/$repository" "$into.git"
	git -C "$into.git" archive --output tree.tar "$commit" -- . ':!docs' "$@"
	tar -xf "$into.git/tree.tar" -C "$into"
	rm -rf "$into.git"
	echo "$commit" >"$into/.commit"
}

unpack jaffle_shop_duckdb dbt-labs/jaffle_shop_duckdb 9b13827913b230a045b0a71736a00e2053fbcb16
unpack jaffle-shop dbt-labs/jaffle-shop 7be2c5838dbdeca8e915d4e46db70e910753d7f6 ':!*/raw_orders.csv' ':!*/raw_items.csv'
unpack dbt_utils dbt-labs/dbt-utils ef562bac8583a3dd041437d1a0ed926d356da4fd ':!integration_tests'

# BenchmarkReview's.
unpack ad_reporting fivetran/dbt_ad_reporting 1fb3d7f22828535b9a56f1d6cc6294b8e4b25f1f
unpack fivetran_utils fivetran/dbt_fivetran_utils ccf3d58a6919cfd234699ef1f1143b65e05ef9ad
unpack amazon_ads fivetran/dbt_amazon_ads 03320445dba9ec1601b0a6d9e62a030ed1b3c984
unpack apple_search_ads fivetran/dbt_apple_search_ads 6bfc8b73237c691e8864149b39c50ca2928b9115
unpack facebook_ads fivetran/dbt_facebook_ads 0abaf459421c0b31acd42e772bacbe45d627607b
unpack google_ads fivetran/dbt_google_ads 2a9bd9802c2d056df468a1736ad5d6adc289b04c
unpack linkedin fivetran/dbt_linkedin 1550ce595be0f7d4319d8e579f24f61754d435b4
unpack microsoft_ads fivetran/dbt_microsoft_ads 211916810c90d4b422db9406b15f8fe709fbefee
unpack pinterest fivetran/dbt_pinterest d22f3b017a3e2e725a3e52166b3c2725d1292737
unpack tiktok_ads fivetran/dbt_tiktok_ads dbd4f31d6e5154a03ab50977d2ed2ddd5363b11e
