import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { App, type Stack } from 'aws-cdk-lib';
import { buildFunctions } from '../../infra/build/bundle.ts';
import { BerthStack, type BerthProps } from '../../infra/index.ts';

export interface Template {
  Resources: Record<string, { Type: string; Properties: any; DependsOn?: string[] }>;
  Outputs?: Record<string, { Value: any }>;
}

export const REQUIRED = { clusterName: 'prod', vpcId: 'vpc-0123456789abcdef0' };
export const ENV = { account: '111122223333', region: 'us-east-1' };

// A template does not depend on what is in the bundles, so any build will do.
if (!existsSync(new URL('../../dist/functions', import.meta.url))) await buildFunctions();

/** The template of the stack that `define` adds to an app. */
export function templateOf(define: (app: App) => Stack, context = {}): Template {
  const outdir = mkdtempSync(join(tmpdir(), 'berth-synth-'));
  try {
    const app = new App({
      outdir,
      context: {
        'aws:cdk:disable-asset-staging': true,
        '@aws-cdk/core:enablePartitionLiterals': true,
        ...context,
      },
    });
    const { artifactId } = define(app);
    return app.synth().getStackArtifact(artifactId).template;
  } finally {
    rmSync(outdir, { recursive: true, force: true });
  }
}

export function synthesize(props: Partial<BerthProps> = {}): Template {
  return templateOf((app) => new BerthStack(app, { ...REQUIRED, ...props }, { env: ENV }));
}
