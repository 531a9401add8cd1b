"""Beta by period or rolling window, with the paired differences."""
