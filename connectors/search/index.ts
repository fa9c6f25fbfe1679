import { defineSink, type SinkDefinition } from '../../sdk/index.ts'
import { describe, rowOf } from './describe.ts'
import { aiven } from './dialects/aiven.ts'
import { confluent } from './dialects/confluent.ts'
import { native } from './dialects/native.ts'
import type { Dialect } from './dialects/shared.ts'
import { toleratesErrors } from './options.ts'
import type { Target } from './target.ts'

/** Each half is loaded where it runs: the encoder in the threads, and the HTTP client on the main thread alone. */
function sinkFor<Config>(dialect: Dialect<Config>): SinkDefinition<Config> {
  return defineSink<Config, Target>({
    name: dialect.name,
    aliases: dialect.aliases ?? [],
    doc: dialect.doc,
    impliedKeys: (given) => dialect.impliedKeys?.(given) ?? {},
    standsInForJava: dialect.standsInForJava,
    config: dialect.config,
    borrowsBytes: true,
    copiesTables: (config) => !dialect.standsInForJava && !dialect.options(config).isLog,
    retryPolicy: (config) => dialect.retryPolicy(config),
    describe,
    rowOf,
    async encoder(config, _plan, { transactionFormat, rawConfig }) {
      const options = dialect.options(config)
      if (transactionFormat === 'fabric') return (await import('./fabric/encoder.ts')).fabricEncoder(options)
      if (!options.java) return (await import('./encode/encoder.ts')).documentEncoder(options)
      return (await import('./encode/java-encoder.ts')).javaEncoder(options, options.java, toleratesErrors(rawConfig))
    },
    open: async (config, context) => (await import('./sink.ts')).openSink(dialect.options(config), context),
  })
}

export default [sinkFor(native), sinkFor(confluent), sinkFor(aiven)]
