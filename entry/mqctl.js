#!/usr/bin/env node
import "@warrenmq/admin-cli/main";
