tests_unit_units_SOURCES = \
	tests/unit/main.c \
	tests/unit/test_backoff.c \
	tests/unit/test_bpmn.c \
	tests/unit/test_config.c \
	tests/unit/test_faults.c \
	tests/unit/test_json.c \
	tests/unit/test_messages.c \
	tests/unit/test_text.c \
	tests/unit/test_variables.c \
	tests/unit/units.h
