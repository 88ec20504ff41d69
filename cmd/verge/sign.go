package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/models/bundle"
	"github.com/verge-runtime/verge/models/ort"
	"github.com/verge-runtime/verge/models/signed"
	"github.com/verge-runtime/verge/policies"
)

func keygenCommand() *cobra.Command {
	return &cobra.Command{
		Use: "keygen FILE", Short: "Make a key to sign bundles with, and FILE.pub for gateways to trust", Args: cobra.ExactArgs(1),
		Example: "  verge policy keygen release.key",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := signed.NewKey(args[0]); err != nil {
				return err
			}
			return printLines(cmd.OutOrStdout(), fmt.Sprintf("Keep %s secret. Start gateways with --trust %[1]s.pub.", args[0]))
		},
	}
}

func packCommand() *cobra.Command {
	var keyFile, estimatorRef, out string
	var serial int64
	var force bool
	cmd := &cobra.Command{
		Use: "pack POLICY --key FILE --out FILE", Short: "Sign a policy, and perhaps an estimator, as one bundle for many gateways", Args: cobra.ExactArgs(1),
		Example: "  verge policy pack ./policy --estimator ./estimator --key release.key --out site.verge", ValidArgsFunction: completePolicy,
	}
	cmd.Flags().StringVar(&keyFile, "key", "", "the private key's `file`")
	cmd.Flags().StringVar(&estimatorRef, "estimator", "", "a trained estimator's `folder` (default: a bundle's own)")
	cmd.Flags().StringVar(&out, "out", "", "the bundle's `file`, which is replaced whole")
	cmd.Flags().Int64Var(&serial, "serial", 0, "gateways take only a higher one than they have (default: the time, in milliseconds)")
	cmd.Flags().BoolVar(&force, "force", false, "have gateways take it without comparing it with their active policy")
	_, _ = cmd.MarkFlagRequired("key"), cmd.MarkFlagRequired("out") // they fail only for an unknown flag
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("serial") && serial < 1 {
			return errors.New("--serial must be at least 1")
		}
		key, err := signed.ReadPrivateKey(keyFile)
		if err != nil {
			return err
		}
		source, estimator, err := bundleContents(args[0], estimatorRef)
		if err != nil {
			return err
		} else if old, err := policies.Read(out); fileExists(out) && (err != nil || !old.Signed) {
			return fmt.Errorf("%s is not a bundle, so it will not be replaced", out)
		}
		p := &signed.Policy{Serial: cmp.Or(serial, time.Now().UnixMilli()), Name: source.Name, Module: source.Module, Bundle: source.Bundle, Force: force}
		err = durable.Replace(out, 0o644, func(f *os.File) error { return signed.Write(f, key, p, estimator) })
		if err != nil {
			return fmt.Errorf("writing %s: %w", out, err)
		}
		return printLines(cmd.OutOrStdout(), fmt.Sprintf("%s holds %s, with serial %d.", out, p.Name, p.Serial))
	}
	return cmd
}

// bundleContents reads a policy that loads and an estimator, which is a bundle's own unless another is named.
func bundleContents(policyRef, estimatorRef string) (source *policies.Source, estimator *bundle.Estimator, err error) {
	if source, err = readPolicy(policyRef); err != nil {
		return nil, nil, err
	}
	if loaded, err := source.Load(policies.UserCacheDir()); err == nil {
		defer loaded.Close()
	} else if !errors.Is(err, ort.ErrUnavailable) {
		return nil, nil, err
	}
	if estimatorRef != "" {
		estimator, err = openEstimator(estimatorRef, bundle.OpenEstimator)
	} else if source.Signed {
		estimator, err = signed.ReadEstimator(policyRef)
	}
	return source, estimator, err
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
