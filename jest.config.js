const common = {
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2023' } }] },
  setupFiles: ['<rootDir>/test/loopback.ts'],
};

const junit = {
  outputDirectory: 'reports',
  outputName: process.argv.includes('e2e') ? 'e2e.xml' : 'unit.xml',
  suiteNameTemplate: '{filepath}',
  classNameTemplate: '{filepath}',
  titleTemplate: '{title}',
  reportTestSuiteErrors: 'true',
};

export default {
  testTimeout: 120_000,
  maxWorkers: '100%',
  // Node never frees the ES modules that a test file has loaded, so a worker is replaced before it fills its heap.
  workerIdleMemoryLimit: '1GB',
  reporters: ['default', ['jest-junit', junit]],
  projects: [
    {
      ...common,
      displayName: 'unit',
      testMatch: ['<rootDir>/test/**/*.test.ts'],
      testPathIgnorePatterns: ['<rootDir>/test/e2e/'],
    },
    {
      ...common,
      displayName: 'e2e',
      testMatch: ['<rootDir>/test/e2e/**/*.test.ts'],
      globalSetup: '<rootDir>/test/e2e/global-setup.ts',
    },
  ],
};
