// Mutation testing of the code that decides and deletes: npm run mutate
export default {
  mutate: [
    'shared/orphans/**/*.ts',
    '!shared/orphans/{prices,report}.ts',
    'shared/peers/{cloud-provider,load-balancer-controller,owner}.ts',
    'shared/model/{cluster-tags,resources}.ts',
    'shared/node-rules/read-reliance.ts',
    'shared/controller/sweep/{foreign,sweep}.ts',
    'shared/controller/reconcile/finalize.ts',
    'shared/commands/sweep/sweep.ts',
    'shared/commands/teardown/*.ts',
  ],
  // Wording is not what keeps a load balancer, and most strings here are messages. The types require each `?.`.
  mutator: { excludedMutations: ['StringLiteral', 'OptionalChaining'] },
  plugins: ['./test/mutation/runner.js', './test/mutation/ignorer.js'],
  ignorers: ['empty-lists'],
  testRunner: 'bundled',
  // Stryker rewrites this file through an API that TypeScript 7 does not have, and the tests do not need it.
  tsconfigFile: 'none',
  ignorePatterns: ['dist', 'cdk.out', 'reports'],
  tempDirName: 'reports/stryker',
  disableTypeChecks: false,
  // A second run tests only what a change of code or tests can affect. Pass --force to test everything.
  incremental: true,
  incrementalFile: 'reports/mutation/incremental.json',
  reporters: ['json', 'html', 'progress-append-only'],
  thresholds: { high: 100, low: 100, break: 100 },
  concurrency: 1,
  timeoutMS: 10_000,
};
