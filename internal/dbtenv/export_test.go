package dbtenv

var ParseDotenv = parseDotenv
