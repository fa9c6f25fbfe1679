import js from '@eslint/js'
import { defineConfig } from 'eslint/config'
import tseslint from 'typescript-eslint'

export default defineConfig(
  { ignores: ['**/dist', '.tap', '.cache'] },
  js.configs.recommended,
  {
    files: ['{sdk,converters,transforms,providers,connectors,runtime,api,cli,dev}/**/*.{ts,tsx}'],
    // The rules that need types are in .oxlintrc.json.
    extends: [tseslint.configs.strict],
    rules: {
      '@typescript-eslint/explicit-module-boundary-types': 'error',
      'max-lines': ['error', 400],
    },
  },
  {
    files: ['{test,examples}/**/*.ts'],
    extends: [tseslint.configs.recommended],
  },
  {
    files: ['**/*.{js,mjs,cjs}'],
    languageOptions: {
      globals: Object.fromEntries(
        ['Buffer', 'URL', 'console', 'fetch', 'process', 'setTimeout', 'setInterval'].map((name) => [name, 'readonly']),
      ),
    },
  },
)
