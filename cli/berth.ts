#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { Failure, messageOf } from '../shared/model/failure.ts';
import { ConfigurationError } from '../shared/model/settings.ts';
import { version } from '../shared/version.ts';

/** One file per verb, loaded only when it is needed. */
const VERBS: Record<string, () => Promise<{ command: Command }>> = {
  run: () => import('./run.ts'),
  sweep: () => import('./sweep.ts'),
  rbac: () => import('./rbac.ts'),
};

const EXIT = { failed: 1, usage: 2 };

// The SDK would warn on every run that a later release of it needs a later Node.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
// The Kubernetes client loads `punycode`, which Node deprecates. A user can do nothing about that.
(process as { noDeprecation?: boolean }).noDeprecation ||= !process.traceDeprecation;

// A reader that has seen enough, such as `head`, changes neither the work nor the exit code.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

const program = new Command('berth')
  .description('Network Load Balancers for Kubernetes Services, and a sweeper for the ones left behind.')
  .version(version())
  .showHelpAfterError('Run with --help for the flags and examples.')
  .exitOverride();

try {
  const named = Object.entries(VERBS).filter(([verb]) => verb === process.argv[2]);
  for (const [, load] of named.length > 0 ? named : Object.entries(VERBS)) {
    program.addCommand((await load()).command.copyInheritedSettings(program));
  }
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : EXIT.usage;
  } else {
    const ordinary = error instanceof ConfigurationError || error instanceof Failure;
    console.error(`berth: ${ordinary ? messageOf(error) : ((error as Error).stack ?? messageOf(error))}`);
    process.exitCode = error instanceof ConfigurationError ? EXIT.usage : EXIT.failed;
  }
}
