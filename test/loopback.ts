// Whatever the developer's shell holds, a test must never reach a real account or cluster.
for (const name of Object.keys(process.env)) {
  if (/^(AWS_|BERTH_|KUBERNETES_SERVICE_)/.test(name)) delete process.env[name];
}

Object.assign(process.env, {
  AWS_ENDPOINT_URL: 'http://127.0.0.1:9',
  AWS_ACCESS_KEY_ID: 'test',
  AWS_SECRET_ACCESS_KEY: 'test',
  AWS_REGION: 'us-east-1',
  AWS_CONFIG_FILE: '/dev/null',
  AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
  CDK_DISABLE_CLI_TELEMETRY: 'true',
  KUBECONFIG: '/dev/null',
});
