// Mutation testing of the code that decides and deletes: npm run mutate
import jest from '../../jest.config.js';

const { extensionsToTreatAsEsm, transform, setupFiles } = jest.projects[0];

export default {
  mutate: [
    'shared/ownership/*.ts',
    '!shared/ownership/prices.ts',
    'shared/cleanup/*.ts',
    'shared/observe/{evidence,identity,traffic}.ts',
    'shared/sweep/{collect,foreign,sweep,teardown,teardown-plan}.ts',
    'shared/local/sweep.ts',
    'shared/reconcile/finalize.ts',
  ],
  // Wording is not what keeps a load balancer, and most strings here are messages.
  mutator: { excludedMutations: ['StringLiteral'] },
  testRunner: 'jest',
  testRunnerNodeArgs: ['--experimental-vm-modules', '--no-warnings'],
  jest: {
    enableFindRelatedTests: false,
    config: {
      projects: undefined,
      reporters: [],
      extensionsToTreatAsEsm,
      transform,
      setupFiles,
      testMatch: ['<rootDir>/test/mutation/suites.ts'],
    },
  },
  // Stryker rewrites this file through an API that TypeScript 7 does not have, and the tests do not need it.
  tsconfigFile: 'none',
  ignorePatterns: ['dist', 'cdk.out', 'reports'],
  tempDirName: 'reports/stryker',
  incremental: true,
  incrementalFile: 'reports/mutation/incremental.json',
  reporters: ['json', 'html', 'progress-append-only'],
  concurrency: 2,
  maxTestRunnerReuse: 25,
  timeoutMS: 30_000,
};
