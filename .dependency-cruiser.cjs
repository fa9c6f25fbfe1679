const ours = '^(sdk|converters|transforms|providers|connectors|runtime|api|cli|dev|test)/'
const doors = '^sdk/index\\.ts$'

/** Forbids `from` to import any of our files but those that `allowed` matches. */
const importsOnly = (name, from, allowed) => ({
  name,
  severity: 'error',
  from: { path: from },
  to: { path: ours, pathNot: allowed },
})

module.exports = {
  forbidden: [
    importsOnly('sdk-stands-alone', '^sdk/', ['^sdk/']),
    importsOnly('plugins-import-only-the-sdk', '^(converters|transforms|providers|connectors/[^/]+)/', ['^$1/', doors]),
    importsOnly('runtime-imports-only-the-sdk', '^runtime/', ['^runtime/', '^sdk/']),
    importsOnly('api-imports-the-runtime', '^api/', ['^api/', '^runtime/', '^sdk/']),
    importsOnly('cli-ships-without-dev', '^cli/', [
      '^(sdk|converters|transforms|providers|connectors|runtime|api|cli)/',
    ]),
    {
      name: 'kafkajs-behind-one-adapter',
      severity: 'error',
      from: { path: ours, pathNot: '^runtime/kafka/' },
      to: { path: 'node_modules/kafkajs/' },
    },
    {
      name: 'sequencer-is-pure',
      severity: 'error',
      from: { path: '^runtime/transactions/' },
      to: {
        path: '^(node:)?(fs|net|http|https|timers|worker_threads|child_process)(/|$)|^runtime/(kafka|task|cluster)/',
      },
    },
    {
      name: 'task-folders-stand-apart',
      severity: 'error',
      from: { path: '^runtime/task/([^/]+)/' },
      to: { path: '^runtime/task/([^/]+/|(step|sink-task|session|group-member)\\.ts$)', pathNot: '^runtime/task/$1/' },
    },
    {
      name: 'step-is-pure',
      severity: 'error',
      from: { path: '^runtime/task/(step|faults|deliver/retries)\\.ts$' },
      to: {
        dependencyTypesNot: ['type-only'],
        pathNot: [doors, '^runtime/(kafka/errors|task/faults|task/deliver/retries)\\.ts$'],
      },
    },
    {
      name: 'no-cycles',
      severity: 'error',
      from: { path: ours },
      to: { circular: true, viaOnly: { dependencyTypesNot: ['type-only'] } },
    },
  ],
  options: { tsPreCompilationDeps: true, doNotFollow: { path: 'node_modules' } },
}
