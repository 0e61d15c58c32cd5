const common = {
  runtime: '<rootDir>/test/runner/runtime.js',
  transform: {},
  setupFiles: ['<rootDir>/test/loopback.ts'],
};

const projects = [
  {
    ...common,
    displayName: 'unit',
    testMatch: ['<rootDir>/test/**/*.test.ts'],
    testPathIgnorePatterns: ['<rootDir>/test/e2e/', '\\.long\\.test\\.ts$'],
  },
  {
    ...common,
    displayName: 'long',
    testMatch: ['<rootDir>/test/**/*.long.test.ts'],
  },
  {
    ...common,
    displayName: 'e2e',
    testMatch: ['<rootDir>/test/e2e/**/*.test.ts'],
    globalSetup: '<rootDir>/test/e2e/global-setup.ts',
    transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2023' } }] },
  },
];

const chosen = projects.find(({ displayName }) => process.argv.includes(`--selectProjects=${displayName}`));

const junit = {
  outputDirectory: 'reports',
  outputName: `${chosen?.displayName ?? 'all'}.xml`,
  suiteNameTemplate: '{filepath}',
  classNameTemplate: '{filepath}',
  titleTemplate: '{title}',
  reportTestSuiteErrors: 'true',
};

export default {
  testTimeout: 120_000,
  maxWorkers: '100%',
  // An end-to-end worker removes its servers' files as it exits.
  workerGracefulExitTimeout: 10_000,
  testSequencer: './test/runner/sequencer.js',
  reporters: ['default', ['jest-junit', junit]],
  projects,
};
