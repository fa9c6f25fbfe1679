import Module from 'node:module'
import { extname } from 'node:path'
import * as sdk from '../../sdk/index.ts'
import { resolve, SDK_SPECIFIER } from './resolve-hook.ts'

let prepared: Promise<void> | undefined

function redirectImports(): void {
  // Newer versions of Node run hooks in the calling thread. Node 20 starts another thread for them.
  const { registerHooks } = Module as { registerHooks?: (hooks: { resolve: typeof resolve }) => unknown }
  if (registerHooks) registerHooks({ resolve })
  else Module.register(`./resolve-hook${extname(import.meta.filename)}`, import.meta.url)
}

/** Node 20's hooks do not see `require`. */
function redirectRequires(): void {
  const prototype = Module.prototype as { require: (this: Module, id: string) => unknown }
  const { require } = prototype
  prototype.require = function (id) {
    return id === SDK_SPECIFIER ? sdk : require.call(this, id)
  }
}

/**
 * Makes `penstock/sdk` mean the worker's own copy in this thread, wherever the importing file lies and whatever its
 * node_modules hold. With one copy, `instanceof Decimal` holds in every plugin. Later calls do nothing.
 */
export function prepareThread(): Promise<void> {
  return (prepared ??= Promise.resolve().then(redirectImports).then(redirectRequires))
}
