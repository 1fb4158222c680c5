package main

import "github.com/spf13/cobra"

func newTrustCommand() *cobra.Command { return &cobra.Command{Use: "trust", Hidden: true} }
