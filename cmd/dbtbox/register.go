package main

import "github.com/spf13/cobra"

func newRegisterCommand() *cobra.Command { return &cobra.Command{Use: "register", Hidden: true} }
